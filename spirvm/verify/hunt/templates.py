"""The grammar of generated programs, as templates of OpenCL C.

A fragment leaves a result in `ulong r`. It is defined whatever the inputs are. Its text is
`[program scope @@] [kernel scope @] statements`, and `##` parts two
forms of it. `generator.py` fills in these:

    `a b c`      one word ($_ is none)       $e   an integer expression; $x may also use `i`
    $T $U $S     one integer type of the fragment, and its unsigned and signed forms
    $B $W        that type's bits, and the unsigned type in which it is safe to compute
    $R $F $N     a second integer type, a float type and a count of components
    $P $A        a count that is a power of two, and an integer type of 32 or 64 bits
    $t           any integer type            $v   a variable
    $k $d        a constant, and one that is safe to divide by
    $c           a condition                 $f   an expression of type $F
    $V $Y $Z     a vector of $N components of type $T, $U or $F
    $m           one component of those      $w   $N of them, as a swizzle
    $s           a statement                 $n   a suffix that makes a name unique
"""

EXPRESSIONS = (
    "(($t)$e)",
    "(($t)$e)",
    "((`uint ulong`)$e `+ - *` (`uint ulong`)$e)",
    "((`uint ulong`)$e `+ - *` $d)",
    "($e `& | ^` $e)",
    "($e `& | ^` $k)",
    "($e `<< >>` $e)",
    "($e `<< >>` `1 2 3 7 8 15 16 24 31`)",
    "((`char uchar short`)$e `+ - *` (`char uchar short`)$e)",
    "((long)(int)$e `+ - *` (`int uint`)$e)",
    "($e `/ %` $d)",
    "($e `/ %` (($e & `7 63 255`) + 1))",
    "(~$e)",
    "(-(`uchar short uint ulong`)$e)",
    "((bool)$e)",
    "$c",
    "($c ? $e : $e)",
    "($c ? $k : $k)",
)
CONDITIONS = (
    "($e `< <= > >= == !=` $e)",
    "($e `< <= > >= == !=` $k)",
    "(($e & `1 3 6 128`) `== !=` 0)",
    "((`char short int long`)$e `< >=` 0)",
    "($c `&& || ^ & | ==` $c)",
    "(!$e)",
)
STATEMENTS = (
    "r = r * 31 + $e;",
    "r `^= += -=` $e;",
    "$v = $e;",
    "$v `^= |= &=` $e;",
    "if ($c) { $s }",
    "if ($c) { $s } else { $s }",
    "for (int j = 0; j < ($e & 3); j++) { $s r += j; }",
)
FLOATS = (
    "(($F)(`char uchar short ushort int uint long ulong`)$e)",
    "(($F)(short)$e * `0.5f 0.25f -0.125f 3.0f`)",
    "($f `+ -` $f)",
    "(-$f)",
    "($c ? $f : $f)",
    "($c ? $f : ($F)as_float(`0x7fc00000 0x7f800000 0xff800000 0x80000000`))",
    "(($F)`0.5f -1.5f 2.5f 1.0f 255.5f -129.0f 4294967296.0f`)",
)
VECTORS = (  # $E is the element's type, and $X another such vector
    "(($E$N)($L))",
    "(($E$N)($L))",
    "(($E$N)(($E)$e))",
    "($X.$w)",
    "($c ? $X : $X)",
    "($X `< > == !=` $X ? $X : $X)",
)
INTEGER_VECTORS = ("($X `& | ^ << >>` $X)", "(~$X)", "($X `<< >> & ^` ($E)$e)")

_HINT = '`$_ $_ $_ $_ $_ $_ $_ _Pragma("nounroll") _Pragma("unroll")`'
_SUM = "r = (ulong)x.$m * 961 + (ulong)x.$m * 31 + x.$m;"
_FLOAT = "r = isnan(y) ? 1 : as_ulong((double)y);"
_PAIR = "$T p = $e, q = $e;"
_UNSIGNED = "$U p = $e, q = $e;"
_ROUND = "`$_ _rte _rtz _rtp _rtn`"
_FENCE = "`barrier work_group_barrier`(CLK_LOCAL_MEM_FENCE);"
_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable @@"
_STRUCT = "struct S$n { $t a; $T b[3]; $t c; };"
_FILLED = "{$e, {$e, $e, $e}, $e}"

_INTEGERS = {
    "arithmetic": "r = $e; $s $s",
    "bools": "bool p = $c, q = $c; p `^= |= &=` q; r = ($T)`-p p ~p !p` `+ ^ |` (ulong)($R)-q;",
    "bool-array": "bool t[4] = {$c, $c, $c, $c}; t[$e & 3] = $e; r = t[$e & 3] + 2 * t[`0 3`];",
    "bool-compare": "bool p = $c, q = $c; r = (p `< <= > >=` q) + 2 * (-p `< > <= >=` -q);",
    "increments": "`uchar char short ushort` p = $e; $U q = $e; r = p`++ --`; r += `++ --`q;"
    " r ^= p;",
    "rotate-idiom": f"{_UNSIGNED} q &= $B - 1; r = ($U)(($W)p << q | ($W)p >> (-q & ($B - 1)));",
    "funnel-idiom": f"{_UNSIGNED} r = ($U)(($W)p << `3 5` | ($W)q >> ($B - `3 5`));",
    "swap-idiom": "uint p = $e; r = p << 24 | (p & 0xff00) << 8 | (p >> 8 & 0xff00) | p >> 24;",
    "swap16-idiom": "ushort p = $e; r = (ushort)(p << 8 | p >> 8);",
    "reverse-idiom": "uchar p = $e; for (int i = 0; i < 8; i++) r = r << 1 | (p >> i & 1);",
    "saturate-idiom": f"{_UNSIGNED} $U s = p + q; r = `s<p?($U)-1:s p>q?p-q:0`;",
    "clamp-idiom": "int s = (char)$e `+ -` (char)$e; r = (char)(s > 127 ? 127 : s < -128 ? -128 :"
    " s);",
    "clamp-wide-idiom": "long s = (long)(int)$e `+ -` (int)$e;"
    " r = (int)(s > 2147483647 ? 2147483647 : s < -2147483648 ? -2147483648 : s);",
    "overflow-idiom": f"{_UNSIGNED} r = q && ($U)(($W)p * q) / q != p;",
    "carry-idiom": f"{_UNSIGNED} $U s = p `+ -` q; r = (s `< >` p) + (ulong)s * 2;",
    "range-idiom": "int s = (char)$e + (char)$e; r = (uint)(s + 128) > 255 ? 7 : (char)s;",
    "abs-idiom": "$S p = $e; r = ($U)(p < 0 ? -($W)p : ($W)p);",
    "min-idiom": f"{_PAIR} r = p `< > <=` q ? p : q;",
    "order-idiom": f"{_PAIR} r = `(p>q)-(p<q) p<q?-1:p!=q p==q?0:p<q?-1:1`;",
    "power-idiom": "$U p = $e; r = `(p&(p-1))==0 p&&!(p&(p-1)) p&-p (p^(p-1))>p-1`;",
    "high-idiom": "r = (ulong)(uint)$e * (uint)$e >> `32 31 33`;",
    "extend-idiom": "r = ($S)(($W)$e << `1 3 5`) >> `1 3 5 7`;",
    "freeze-idiom": f"{_UNSIGNED} q |= 1; r = p / q + (ulong)(p % q) * 31;",
    "casts": "$T t[3] = {$k, $k, $k}; t[1] = `($t) ($t)($t) $v=``$c $e`;"
    " r = (ulong)t[0] * 961 + (ulong)t[1] * 31 + t[2];",
    "bool-sum": "bool p = $c, q = $c; r = ($T)((p `+ - *` q `+ - ^` ($c `+ -` $c)) & 1) ? $e : $e;",
    "bool-loop": "bool p = $c; for (int i = $e & 7; i > 0; i--) p = `!p p^($x&1) (p+$x)&1 p<$c`;"
    " r = `p -p`;",
    "low-bits": "r = (($e `+ - *` 0ul `+ - *` $e) & `1 3 7 15`) `== < >` (`$e $k` & `1 3 7 15`);",
    "bit-field": "$U p = $e; $S q = ($S)(($W)p << ($B - `1 2 3 4`)) >> ($B - `1 2 3 4`);"
    " r = `q q<0 q/2 q==-1 q>$e`;",
    "checked": f"{_PAIR} r = __builtin_`add sub mul`_overflow(p, q, &p); r += 2 * (ulong)p;",
    "reverse": "r = __builtin_`bswap16 bswap32 bswap64 bitreverse8 bitreverse16 bitreverse32"
    " bitreverse64`($e);",
    "linear-ids": "r = get_`global_linear_id() local_linear_id() work_dim()"
    " enqueued_local_size($e&1)`;",
    "ids": "r = get_`global_id local_id group_id global_size local_size num_groups global_offset`"
    "(`0 1 2 $e&1 $e&3`);",
}
_LOOPS = {
    "counted": f"{_HINT} for (int i = 0; i `< !=` ($e & `3 7`) + `0 1`; i++) {{ r = r * 31 + $x;"
    f" $s }}",
    "narrow-count": f"$t m = $e; int n = (m & `1 3 7 15`) + 1; {_HINT}"
    " for (int i = 0; i != n; i++) r = r * 31 + $x;",
    "downwards": f"{_HINT} for ($S i = $e & 15; i `> >=` 0; i -= `1 2 3`) r = r * 3 + $x;",
    "wrapping": "uchar i = $e, n = i + ($e & 7); do { r = r * 5 + $x; } while (i++ != n);",
    "closed-form": "$U s = $e; for ($R i = 0, n = $e & 15; i < n; i++) s += `i i*i 3 i*3`; r = s;",
    "exits": "for (int i = 0; i < `3 4 9`; i++) { if ($x & 1) `break continue`; $s"
    " if (($x & 7) == 2) `break continue`; r += $x; }",
    "nested": "for (int m = $e & 3; m >= 0; m--) for (int i = `0 m`; i < `3 4`; i++)"
    " { if ($c) `break continue`; r = r * 7 + ($x ^ m); }",
    "count-bits": "for ($U p = (ushort)$e; p; p `&=p-1 >>=1 <<=3`) r++;",
    "unswitched": "bool p = $c; for (int i = 0, n = $e & 7; i < n; i++) { if (p) r += $x;"
    " else r ^= $x; }",
    "swapping": f"{_PAIR} for (int i = $e & 7; i > 0; i--) {{ $T t = p; p = q; q = `t t^i`; }}"
    " r = (ulong)p * 31 + q;",
    "fill": "$T t[8] = {$k, $k, $k}; for (int i = 0, n = $e & 7; i < n; i++) t[i] = `0 -1 $v`;"
    " r = t[$e & 7];",
    "copy": "$T t[8] = {$e, $e, $k, $k}, u[8] = {0}; for (int i = 0, n = $e & 7; i < n; i++)"
    " `u[i]=t[i] t[i]=t[i+1] u[i+1]=t[i]`; r = (ulong)t[$e & 3] * 31 + u[$e & 3];",
    "fold": "$T t[`8 16`]; for (int i = 0; i < 8; i++) t[i] = in[4 * g + (i & 3)] >> i; $U s = 0;"
    " for (int i = 0; i < `4 8`; i++) `s+=t[i] s^=t[i] s|=t[i]>5 s=s>t[i]?s:t[i] s+=t[i]<0`;"
    " r = s;",
    "search": "$T t[5] = {$e, $e, $k, $e, 0}; $T *p = t; while (*p `& >` 1) p++; r = p - t;",
    "goto": "int i = $e & 3; if ($c) goto B$n; A$n: r = r * 3 + $x; B$n: r ^= $x;"
    " if (i-- > 0) goto A$n;",
    "switch": "switch ($e `& %` `3 7 15`) { case 0: $s `break $_`; case 1: $s break; case `2 5`:"
    " case `3 7 -1`: $s `break $_`; default: $s }",
    "switch-table": "switch (($T)$e `& %` `3 7`) { case 0: r = $k; break; case 1: r = $k; break;"
    " case 2: r = $k; break; case 3: r = $k; break; default: r = $k; }",
    "switch-wide": "switch (($T)$e) { case -1: r = $e; break; case `0 1`: $s case `127 -128 255`:"
    " r += 2; break; case `65535 2147483647 -32768`: $s }",
    "switch-whole": "switch (`$e (0ul+$e+$e) ($e>>3)` & 3) { case 0: $s break; case 1: $s break;"
    " case 2: $s break; case 3: $s }",
    "switch-shared": "$T p = $e; r = $e; switch (`p p&15 p>>4`) { case 1: case 4: case 8: r = 1;"
    " break;"
    " case 0: case 7: break; case `-1 3`: case `-8 15`: r = $e; break; default: $s }",
    "chain": "$T p = $e; if (p == 1 || p == `3 -1` || p == `8 127` || p == `15 -128`) { $s } else"
    " $s",
    "short-circuit": f"int i = 0; {_HINT} while (i < 5 && ($c || $x & 1)) {{ i++;"
    f" if ($c) continue; $s }}",
    "hinted-nest": f"{_HINT} for (int m = 0; m < ($e & 3); m++) {{ int i = m;"
    f" {_HINT} do r = r * 3 + $x;"
    " while (++i < ($e & 3)); }",
    "switch-loop": "for (int i = 0; i < 5; i++) { switch ($x & 3) { case 0: continue; case 1: $s"
    " case 2: r += i; break; } r *= 3; }",
    "early-return": "`$_ static` $R f$n($T p, $t q) { for (int i = 0; i < 4; i++) { if (p >> i & 1)"
    " return q ^ i; if (q == i) break; } return p; } @@ r = f$n($e, $e);",
}
_VECTORS = {
    "vector": f"$T$N x = $V; {_SUM}",
    "vector-arithmetic": f"$U$N x = $Y `+ - *` $Y; {_SUM}",
    "vector-division": f"$T$N x = $V `/ %` (($V & ($T)63) + ($T)1); {_SUM}",
    "vector-compare": f"$S$N x = $V `< <= == != && ||` $V; {_SUM} ## $S$N x = !$V; {_SUM}",
    "vector-assign": f"$T$N x = $V; x.$m = $e; x.`s01 s10 yx` = $V.`xy yy s10`; {_SUM}",
    "vector-halves": "$T$P x = ($T$P)(($T)$e); x.s1 = $e; x.`lo hi even odd` ="
    " ~x.`lo hi even odd`; r = (ulong)x.s0 * 31 + x.s1;",
    "vector-index": "$T$N x = $V; x[(uint)$e % $N] = $e; r = x[(uint)$e % $N];",
    "vector-loop": f"$U$N x = $Y; for (int i = $e & 3; i > 0; i--) x = x.$w `+ ^` ($U)$x; {_SUM}",
    "vector-mask": "$S4 x = ($T4)($e, $e, $e, $e) `< ==` ($T4)(($T)$e); r = `x.x&x.y&x.z&x.w"
    " x.x|x.y|x.z|x.w (x.x&1)|(x.y&2)|(x.z&4)|(x.w&8)`;",
    "vector-fold": "$U4 x = ($U4)($e, $e, $e, $e) * ($U)3; r = ($U)(`x.x+x.y+x.z+x.w"
    " x.x^x.y^x.z^x.w`);",
    "vector-array": f"$T$N t[3] = {{$V, $V}}; t[$e & 1].$m = $e; $T$N x = t[(uint)$e % 3]; {_SUM}",
    "vector-call": "__attribute__((noinline)) $T$N f$n($T$N p, $T$N *q) { *q ^= p; return p.$w; }"
    f" @@ $T$N t = $V, x = f$n($V, &t); x ^= t; {_SUM}",
    "vector-rotate": f"$U$N p = $Y, q = $Y, x = p << ($U)3 | `p q` >> ($U)($B - 3); {_SUM}",
    "vector-choice": f"$U$N p = $Y, q = $Y, x = `p<q?p:q p>q?p-q:($U)0 p+q<p?($U)-1:p+q`; {_SUM}",
    "vector-signs": f"$S$N p = $V < $V, q = $V == $V, x = `p+q p-q p<q p>q p&~q -p p^q p*q`;"
    f" {_SUM}",
    "vector-constant": f"$T$N x = ($T$N)(($T)$k); x.$m = `$k $e`;"
    f" x = $c ? x : ($T$N)(($T)`0 -1`); {_SUM}",
    "vector-join": "$T2 p = ($T2)($e, $e); $T3 q = ($T3)($e, p); $T8 x = ($T8)(q, p.yx, q.zzx);"
    " r = x[$e & 7];",
    "vector-step": f"$U$N x = $Y; x`++ --`; x `+= *= <<= ^=` `$Y ($U)$e`; x = `-x ~x x`; {_SUM}",
    "reinterpret": "`uchar8 char8 short4 ushort4 int2 uint2` x = 0; x.x = $e; x.y = $e;"
    " r = as_ulong(x) + as_`uchar8 short4 int2`((ulong)$e).`x y`;",
    "reinterpret-wide": "r = as_`uchar16 short8 uint4`((ulong2)($e, $e)).`s0 s1 s3`;",
    "shuffle": "$T4 x = shuffle(($T4)($e, $e, $e, $e), ($U4)($e, $k, 1, $e)); r = x.`x y w`;",
    "shuffle2": "$T2 x = shuffle2(($T2)($e, $e), ($T2)($e, $k), ($U2)($e, $k)); r = x.`x y`;",
    "vload": "$T t[36] = {$e, $e, $e, $e, $k, $k}; $T$N x = vload$N($e & 1, t + ($e & 1));"
    f" {_SUM}",
    "vstore": "$T t[36] = {0}; vstore$N($V, $e & 1, t + 1); r = t[$e & 7];",
    "vload-half": "ushort t[36] = {0x3c00, 0xc100, 0x3555, 0x7bff, 0x0400, 0x4248, 0x5640};"
    f" float y = vload_half$N($e & 1, (private half *)t).$m; {_FLOAT}",
    "vloada-half": "ushort4 t[2] = {(ushort4)(0x3c00, 0xc100, 0x3555, 0x7bff), (ushort4)(0x4248)};"
    f" float y = vloada_half`2 3 4`($e & 1, (private half *)t).`x y`; {_FLOAT}",
    "vstore-half": f"ushort t[2] = {{0}}; vstore_half{_ROUND}((float)(`short int`)$e, $e & 1,"
    " (private half *)t); r = t[0] + 3 * t[1];",
    "vstorea-half": f"ushort4 t[2] = {{0}}; vstorea_half3{_ROUND}((float3)((short)$e, (char)$e, 1),"
    " $e & 1, (private half *)t); r = t[$e & 1].`x y z`;",
    "any-all": "r = `any all`(as_$S$N($V));",
    "select": "r = select(($T)$e, ($T)$e, (`$S $U`)$e);",
    "select-vector": f"$T$N x = select($V, $V, `$Y as_$S$N($V)`); {_SUM}",
    "upsample": "r = `upsample((char)$e,(uchar)$e) upsample((ushort)$e,(ushort)$e)"
    " upsample((int)$e,(uint)$e) upsample((short)$e,(ushort)$e)`;",
    "abs": "r = abs(($T)($e | 1));",
    "abs_diff": "r = abs_diff(($T)((char)$e / 2), ($T)((char)$e / 2));",
    "abs-vector": f"$U$N x = `abs($V|($T)1) abs_diff($V>>($T)2,$V>>($T)2)`; {_SUM}",
    "mad_hi-signed": "r = mad_hi(($S)$e, ($S)$e, ($S)((char)$e / 4));",
    "clamp": f"{_PAIR} r = clamp(($T)$e, min(p, q), max(p, q));",
    "min-scalar": f"$T$N x = `min max`($V, ($T)$e); {_SUM}",
    "clamp-scalar": f"$T$N x = clamp($V, ($T)`0 3`, ($T)`9 127`); {_SUM}",
    "mul24": "r = `mul24((int)(short)$e,(int)(char)$e)"
    " mad24((uint)(ushort)$e,(uint)(uchar)$e,(uint)$e)`;",
    "mad_hi": "r = mad_hi(($U)$e, ($U)$e, ($U)$e);",
}
for _arity, _names in enumerate(
    ("clz ctz popcount", "add_sat sub_sat hadd rhadd min max mul_hi rotate", "mad_sat bitselect"), 1
):
    for _name in _names.split():
        _VECTORS[_name] = (
            f"$T$N x = {_name}({', '.join(['$V'] * _arity)}); {_SUM}"
            f" ## r = {_name}({', '.join(['($T)$e'] * _arity)});"
        )
_CONVERSIONS = {
    "convert": f"r = convert_$R(($T)$e); ## $R$N x = convert_$R$N($V); {_SUM}",
    "convert-sat": f"r = convert_$R_sat(($T)$e); ## $R$N x = convert_$R$N_sat($V); {_SUM}",
    "convert-to-float": f"$F y = convert_$F{_ROUND}(($T)$e); {_FLOAT}"
    f" ## $F y = convert_$F$N{_ROUND}($V).$m; {_FLOAT}",
    "convert-from-float": f"r = convert_$T_sat{_ROUND}($f);"
    f" ## $T$N x = convert_$T$N_sat{_ROUND}($Z); {_SUM}",
    "convert-rounded": f"r = convert_`int long`{_ROUND}(($F)(short)$e * 0.25f);",
    "convert-narrower": f"float y = convert_float{_ROUND}((double)($T)$e); {_FLOAT}",
    "cast-to-float": f"$F y = ($F)`$e -$c ($c?-1:0) $c (bool)$e`; {_FLOAT}",
    "cast-from-float": "r = (`int long short`)(($F)(char)$e * 1.5f);",
    "float": f"$F y = $f; {_FLOAT}",
    "float-compare": "$F p = $f, q = $f; r = `$_ !`(p `< <= > >= == !=` q) + 2 * (`p!=p p==p !p`);",
    "float-choice": f"$F p = $f, q = $f, y = `p<q?p:q p>q?p:q p<0?-p:p`; {_FLOAT}",
    "float-class": "$F p = $f; r = `fabs(p)==as_float(0x7f800000) p!=p||p==0"
    " (as_uint((float)(int)$e)>>31)"
    " fabs(p)<as_float(0x7f800000) p==0||fabs(p)==as_float(0x7f800000)`;",
    "float-rounding": f"$F y = `floor ceil trunc rint round fabs`(`$f) $Z).$m`; {_FLOAT}",
    "float-binary": f"$F y = `fmin fmax fdim`($f, ($F)((short)$e | 1)); {_FLOAT}"
    f" ## $F y = `fmin fmax`($Z, ($F)((short)$e | 1)).$m; {_FLOAT}",
    "float-pair": f"$F y = `step maxmag minmag fmod`(($F)(char)$e, ($F)((char)$e | 1)); {_FLOAT}"
    f" ## $F y = sign(`$f) $Z).$m`; {_FLOAT}",
    "ldexp": f"$F y = ldexp(`$f,(int)(char)$e%9) $Z,(int$N)((int)(char)$e%9)).$m $Z,3).$m`;"
    f" {_FLOAT}",
    "frexp": f"int p; $F y = frexp(($F)(short)$e, &p); y += p; {_FLOAT}"
    f" ## $F$N p; $F y = modf($Z * 0.25f, &p).$m; y -= p.$m; {_FLOAT}",
    "float-select": f"float y = select((float)$e, (float)$e, (`int uint`)$e); {_FLOAT} ## float y ="
    f" select((float2)($e, $e), (float2)($e, 1), (`int2 uint2`)($e, $e)).`x y`; {_FLOAT}",
    "float-mask": f"$F y = convert_$F$N($V `< ==` $V).$m; {_FLOAT}",
    "float-widths": f"float y = (double)$f `+ -` (double)$e; {_FLOAT}",
    "float-sign": "$F p = (char)$e, q = (char)$e; r = `signbit(p*q) signbit(0-p) signbit(-p+0)"
    " signbit(p*-1) signbit(p<0?-p:p)`;",
    "half": f"{_HALF} half y = (half)(`char short`)$e `+ -` (half)`(char)$e 0.5f -2`; {_FLOAT}"
    f" ## {_HALF} half2 x = convert_half2{_ROUND}((`short2 int2`)($e, $e)); half y = x.y; {_FLOAT}"
    f" ## {_HALF} r = convert_$T_sat{_ROUND}((half)(short)$e);",
    "copysign": f"$F y = copysign($f, ($F)(char)$e); {_FLOAT}",
    "float-test": "r = `isnan isinf isfinite`(`$f) $Z).$m`; ## r = signbit(-($F)(char)$e);",
    "float-relation": "r = is`equal notequal less greater lessequal greaterequal lessgreater"
    " ordered"
    " unordered`(`$f,$f) $Z,$Z).$m`;",
    "float-vector": f"$F y = (`$_ -`$Z `+ -` $Z).$m; {_FLOAT} ## r = ($Z `< != >= ==` $Z).$m;",
}
_MEMORY = {
    "array": "$T t[`4 5 9`] = {`0 $k,$k,$k $e,$e,$k,$e`}; t[$e & 3] = $e; r = t[$e & 3];",
    "matrix": "$T t[2][3] = {{$k, $k, `$k $e`}, {`0 $k`}}; t[$e & 1][$e & 1] = $e;"
    " r = t[$e & 1][`0 2`];",
    "bytes": "$T t[2] = {$e, $e}; uchar *p = (uchar *)t; p[(uint)$e % ($B / 4)] = $e;"
    " r = t[$e & 1];",
    "struct": f"{_STRUCT} @@ struct S$n s = {_FILLED}, t = {{`0 $k`}}; if ($c) t = s;"
    " t.b[$e & 1] = $e; r = (ulong)t.a * 961 + (ulong)t.b[$e & 1] * 31 + t.c;",
    "struct-array": f"{_STRUCT} @@ struct S$n t[2] = {{{_FILLED}, {{$k, {{$k}}, $k}}}};"
    " t[$e & 1] = t[$e & 1]; struct S$n *p = t + ($e & 1); p->a = $e;"
    " r = p->b[2] ^ t[1].a ^ t[0].c;",
    "struct-call": f"{_STRUCT} `$_ static __attribute__((noinline))` struct S$n f$n(struct S$n s,"
    f" $t p)"
    f" {{ s.b[p & 1] = s.c; s.a = p; return s; }} @@ struct S$n s = {_FILLED}, t = f$n(s, $e);"
    " r = (ulong)s.a * 961 + (ulong)s.b[0] * 31 + (t.a ^ t.b[1]);",
    "struct-small": "struct S$n { $t a; $t b; }; @@ struct S$n s = {$e, $e}, t = {$k, $k},"
    " u = $c ? s : t; for (int i = $e & 3; i > 0; i--) { t = s; s = u; u = t;"
    " } r = (ulong)u.a * 31 + s.b;",
    "struct-packed": "struct __attribute__((packed)) S$n { char a; $T b; $t c; }; @@"
    " struct S$n t[2] = {{$e, $e, $e}, {$k, $k, $k}}; t[$e & 1].b = $e;"
    " r = t[$e & 1].b ^ t[$e & 1].c;",
    "struct-nested": "struct I$n { $t a; $T$N v; }; struct S$n { bool p; struct I$n t[2]; }; @@"
    " struct S$n s = {$c, {{$e, $V}}}; s.t[1] = s.t[$e & 1];"
    " r = s.t[$e & 1].v.$m ^ s.t[1].a ^ s.p;",
    "union": "union U$n { ulong a; $T b[8]; $R c; }; @@ union U$n u = {$e}; r = u.c;"
    " r = r * 31 + u.b[(uint)$e % (64 / $B)];",
    "union-parts": "union U$n { uint a[2]; uchar b[8]; short4 v; ulong c; }; @@"
    " union U$n u = {{`$k $e`, $k}}, t; u.`b[$e&7] v.y a[$e&1]` = $e; t = u; r = t.`c v.z a[1]`;",
    "union-struct": "struct S$n { uchar a; uchar b; ushort c; }; union U$n { `uint int` w;"
    " struct S$n s;"
    " float f; }; @@ union U$n t[2] = {{$k}, {$e}}; t[$e & 1].s.`a b c` = $e; r = t[$e & 1].w;",
    "pointer-choice": f"{_PAIR} `$_ private` $T *s = $c ? &p : &q; *s = $e;"
    f" r = (ulong)p * 31 + q + (s == &p);",
    "pointer-array": f"{_PAIR} $T *t[`2 4 5`] = {{`&p,&q &q,&q &p,0 0`}}; t[$e & 1] = &p;"
    " $T *s = t[$e & 1]; r = s ? *s : 3;",
    "pointer-matrix": f"{_PAIR} $T *t[2][2] = {{{{&p, &q}}, {{`&q,&p 0`}}}};"
    f" $T *s = t[$e & 1][$e & 1];"
    " if (s) *s = $e; r = (ulong)p * 31 + q;",
    "pointer-pointer": f"{_PAIR} $T *s = &p, *t = &q, **u = $c ? &s : &t; **u = $e; *u = &q;"
    f" r = *s ^ *t ^ p;",
    "pointer-walk": "$T t[6] = {$e, $e, $k, $k, $e}; for ($T *p = t + ($e & 3); p `!= <` t + 6;"
    " p++)"
    " r = r * 31 + *p;",
    "pointer-order": "$T t[8] = {0}, *p = t + ($e & 7), *q = &t[$e & 7]; r = `p-q p<q p>=q p==q`;",
    "pointer-member": "struct S$n { $t a; struct S$n *next; };"
    " @@ struct S$n s = {$e, 0}, t = {$e, &s},"
    " u = {$k, $c ? &s : &t}; for (struct S$n *p = &u; p; p = p->next) r = r * 31 + p->a;",
    "pointer-call": "__attribute__((noinline)) $T *f$n($T *p, $T *q, bool s) { *p ^= *q;"
    " return s ? p : q; }"
    f" @@ {_PAIR} $T *s = f$n(&p, `&p &q`, $c); r = (ulong)*s * 31 + p;",
    "pointer-null": "$T p = $e; `$_ private` $T *s = $c ? &p : 0; $T *t = s;"
    " r = `!t t==&p t?*t:1`;",
    "pointer-step": "$T t[8] = {$e, $k, $e, $k, $k, $e}, *p = t + 4;"
    " r = p[(`char short int long`)$e % 4];"
    " r = r * 31 + *(p - `1 2 (uchar)$e%3`);",
    "pointer-narrow": "$T t[160] = {$e}; uchar i = 128 + ($e & 15); t[i] = $e;"
    " r = t[128 + ($e & 15)];",
    "pointer-space": "local ulong L$n[8]; @ ulong p = 0; const ulong *s = &p;"
    " if ($c) s = L$n + l; else if ($c) s = o; r = to_`global local private`(s) != 0;",
    "memory-calls": "$T t[8] = {$e, $k, $e, $k}, u[8] = {$k, $e};"
    " __builtin_mem`set(t,$e, set(t+1,255,"
    " cpy(t,u, cpy(t+1,u, move(t+1,t, move(t,t+1,` `3 4 6 $e&7`); r = t[`0 1 $e&3`];",
    "struct-odd": "struct S$n { `uchar short` b[`3 5 6 7`]; }; @@ struct S$n s = {{$e, $e, $e}},"
    " t = {{$k, $k, $e}}; if ($c) s = t; s.b[`0 1 2`] ^= 1; t = s; r = t.b[`0 2 $e&1`];",
    "struct-float": "struct S$n { $t a; $F b; bool c; }; @@ struct S$n t[2] = {{$e, $f, $c},"
    f" {{$k, 1.5f, 1}}}}, s = t[$e & 1]; $F y = s.c ? s.b : s.a; {_FLOAT}",
    "union-constant": "union U$n { uchar a[8]; $T b; }; constant union U$n C$n[2] = {{{$k, $k}},"
    " {{$k}}};"
    " @@ union U$n u = C$n[$e & 1]; r = u.b;",
    "constant-matrix": "constant $T C$n[3][2] = {{$k, $k}, {0}, {$k}}; @@"
    " r = C$n[`1 2 $e&1`][`0 1 $e&1`];",
    "constant-text": "constant `char bool` C$n[4] = {$k, 0, $k, `0 1`}; @@ r = C$n[$e & 3];",
    "global-struct": f"{_STRUCT} global struct S$n G$n[16] = {{{{$k, {{$k}}, $k}}}}; @@"
    " global struct S$n *p = G$n + g; p->b[$e & 1] = $e; struct S$n s = *p;"
    " r = s.a ^ s.b[1] ^ s.c;",
    "global-vector": "global $T3 G$n[16]; @@ G$n[g] = ($T3)($e, $e, $k); G$n[g].`x y z` ^= $e;"
    " r = G$n[g].`x y z`;",
    "local-vload": f"local $T L$n[128]; @ vstore$N($V, l, L$n); $T$N x = vload$N(l, L$n); {_SUM}",
    "volatile": "volatile $T p = $e; volatile $R t[2] = {$k, $e}; p ^= t[$e & 1]; r = p;",
    "constant": "constant $T C$n[4] = {$k, $k, $k, $k}; @@ constant $T *p = C$n + `0 1 2`;"
    " r = p[$e & 1];",
    "constant-struct": f"{_STRUCT} constant struct S$n C$n[2] = {{{{$k, {{$k, $k}}, $k}}, {{`0"
    f" $k`}}}};"
    " @@ struct S$n s = C$n[$e & 1]; r = s.b[$e & 1] ^ C$n[$e & 1].c;",
    "constant-vector": "constant $T4 C$n[2] = {($T4)($k, $k, $k, $k), ($T4)(($T)$k)}; @@"
    " r = C$n[$e & 1].`x y w`;",
    "constant-pointers": "constant $T C$n[3] = {$k, $k, $k}, D$n[3] = {$k}; @@"
    " constant $T *t[2] = {C$n + `0 1`, D$n}; r = t[$e & 1][$e & 1];",
    "global": "global $T G$n[16][2] = {{$k, $k}, {$k}}; @@ global $T *p = G$n[g & 15];"
    " p[$e & 1] ^= $e;"
    " r = p[0] ^ G$n[g & 15][1];",
    "global-pointers": "global const ulong *t[3] = {in + 4 * g, &in[4 * g + 1], `o in`};"
    " r = *t[(uint)$e % 3];",
    "global-bytes": "r = ((global const `uchar char`*)in)[32 * g + ($e & 31)];",
    "local": "local $T L$n[8][2]; @ local $T *p = L$n[l], *t[2] = {p + 1, p}; p[0] = $e; p[1] = $e;"
    " *t[$e & 1] = $e; r = L$n[l][$e & 1];",
    "generic": "global $T G$n[16]; @@ local $T L$n[8]; @ $T p = $e; L$n[l] = $e;"
    " $T *t[3] = {&p, L$n + l, G$n + (g & 15)}; *t[(uint)$e % 3] = $e;"
    " r = p ^ L$n[l] ^ G$n[g & 15];",
    "generic-choice": "local ulong L$n[8]; @ ulong p = $e; L$n[l] = $e; const ulong *s = &p;"
    " if ($c) s = L$n + l; else if ($c) s = in + 4 * g; r = *s;",
}
_NEIGHBOUR = "(uint)$e % get_local_size(0)"
_FOLD = "`reduce scan_inclusive scan_exclusive`"
_GROUPS = {
    "barrier": f"local $T L$n[8]; @ L$n[l] = $e; {_FENCE} r = L$n[{_NEIGHBOUR}];",
    "barrier-vector": f"local $T$N L$n[8]; @ L$n[l] = $V; {_FENCE} $T$N x = L$n[{_NEIGHBOUR}];"
    f" {_SUM}",
    "barrier-struct": f"{_STRUCT} @@ local struct S$n L$n[8]; @ struct S$n s = {_FILLED};"
    f" L$n[l] = s;"
    f" {_FENCE} s = L$n[{_NEIGHBOUR}]; r = s.a ^ s.b[2];",
    "barrier-loop": f"local $U L$n[8]; @ L$n[l] = $e; for (uint i = get_local_size(0) / 2; i;"
    f" i /= 2)"
    f" {{ {_FENCE} if (l < i) L$n[l] `+= ^=` L$n[l + i]; }} {_FENCE} r = L$n[0];",
    "barrier-branch": f"local $T L$n[8]; @ L$n[l] = $e; if (in[0] & `1 2 4`) {{ {_FENCE}"
    f" r = L$n[{_NEIGHBOUR}]; }} else {{ $s }}",
    "barrier-flags": "local $T L$n[8]; @ L$n[l] = $e; barrier(in[0] & 1 ? CLK_LOCAL_MEM_FENCE :"
    f" CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); r = L$n[{_NEIGHBOUR}];",
    "barrier-global": "global $T G$n[16]; @@ G$n[g & 15] = $e; barrier(CLK_GLOBAL_MEM_FENCE);"
    f" r = G$n[(g - l + {_NEIGHBOUR}) & 15];",
    "atomic": f"local `int uint` L$n; @ if (l == 0) L$n = $k; {_FENCE} if ($c)"
    f" atomic_`add sub and or xor min max`(&L$n, $e); {_FENCE} r = L$n;",
    "atomic-own": "global `int uint` G$n[16] = {$k, $k}; @@ r = atomic_`inc(G$n+g) dec(G$n+g)"
    " xchg(G$n+g,$e) cmpxchg(G$n+g,0,$e) min(G$n+g,$e)`; r = r * 31 + G$n[g];",
    "atomic-fetch": f"local atomic_$A L$n; @ if (l == 0) atomic_init(&L$n, $k); {_FENCE}"
    " atomic_fetch_`add sub and or xor min max`_explicit(&L$n, ($A)$e, memory_order_relaxed,"
    f" memory_scope_work_group); {_FENCE} r = atomic_load(&L$n);",
    "atomic-exchange": "local atomic_int L$n[8]; @ int p = $e & 1; atomic_store(L$n + l, $e & 1);"
    " r = atomic_compare_exchange_strong(L$n + l, &p, $e); r += 2 * p;"
    " r ^= atomic_exchange(L$n + l, 1) * 4L;",
    "sub-group-fold": f"r = sub_group_{_FOLD}_`add(($U)$e) min(($T)$e) max(($T)$e)`;",
    "sub-group-bits": f"r = sub_group_non_uniform_{_FOLD}_`mul(($U)$e) and(($T)$e) or(($T)$e)"
    " xor(($T)$e) min(($T)$e) max(($T)$e)`;",
    "sub-group-read": "r = sub_group_`broadcast(($T)$e,0)"
    " shuffle(($T)$e,(uint)$e%get_sub_group_size())"
    " shuffle_xor(($T)$e,get_sub_group_size()/2)`;",
    "atomic-wide": "global `long ulong` G$n[16] = {$k, $k}; @@"
    " r = atom_`add sub min max xchg xor`(G$n + g, $e); r = r * 31 + G$n[g];",
    "atomic-fetch-own": "local atomic_$A L$n[8]; @ atomic_init(L$n + l, $e);"
    " r = atomic_fetch_`add sub min max and`(L$n + l, ($A)$e); r = r * 31 + atomic_load(L$n + l);",
    "sub-group-cluster": "r = sub_group_clustered_reduce_`add(($U)$e, min(($T)$e, max(($T)$e,"
    " xor(($T)$e,` `1 2 4`);",
    "sub-group-logic": f"r = sub_group_non_uniform_{_FOLD}_logical_`and or xor`(`$c $e`) != 0;",
    "sub-group-ballot": "uint4 x = sub_group_ballot(`$c $e`);"
    " r = `x.x sub_group_ballot_bit_count(x)"
    " sub_group_ballot_inclusive_scan(x) sub_group_ballot_exclusive_scan(x)`;",
    "sub-group-vote": "r = sub_group_non_uniform_`any($c) all($e) all_equal(($T)($e&128))` != 0;",
    "sub-group-ids": "r = get_`sub_group_local_id sub_group_id sub_group_size num_sub_groups`();",
    "group-vote": "r = `sub work`_group_`any all`(`$c $e`) != 0;",
    "work-group-fold": f"r = work_group_{_FOLD}_`add min max`((`uint ulong`)$e);"
    f" ## r = work_group_{_FOLD}_`min max`((`int long`)$e);",
    "work-group-read": "r = work_group_broadcast((`int uint long ulong`)$e, get_local_size(0) -"
    " 1);",
}
FAMILIES = (_INTEGERS, _LOOPS, _VECTORS, _CONVERSIONS, _MEMORY, _GROUPS)

# A source in which a pattern is found needs that extension of a device.
EXTENSIONS = {
    "cl_khr_fp16": "cl_khr_fp16",
    "cl_khr_fp64": "double",
    "cl_khr_int64_extended_atomics": r"\batom_|atomic_u?long",
    "cl_khr_subgroups": "sub_group",
    "cl_khr_subgroup_ballot": "sub_group_ballot",
    "cl_khr_subgroup_clustered_reduce": "sub_group_clustered",
    "cl_khr_subgroup_extended_types": r"sub_group_(reduce|scan|broadcast)\w*\(\(u?(char|short)\)",
    "cl_khr_subgroup_non_uniform_arithmetic": "sub_group_non_uniform_(reduce|scan)",
    "cl_khr_subgroup_non_uniform_vote": "sub_group_non_uniform_(any|all)",
    "cl_khr_subgroup_shuffle": "sub_group_shuffle",
}
