kernel void evens(read_only pipe int in, write_only pipe int out)
{
    int x;
    if (read_pipe(in, &x) == 0 && x % 2 == 0)
        write_pipe(out, &x);
}
