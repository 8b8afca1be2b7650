// The functions of cl_khr_work_group_uniform_arithmetic, which clang does not declare.
#define SPIRVM_ONE(T, NAME) T __attribute__((overloadable, convergent)) NAME(T);
#define SPIRVM_THREE(T, OP)                       \
    SPIRVM_ONE(T, work_group_reduce_##OP)         \
    SPIRVM_ONE(T, work_group_scan_inclusive_##OP) \
    SPIRVM_ONE(T, work_group_scan_exclusive_##OP)
#define SPIRVM_INTEGER(T) \
    SPIRVM_THREE(T, and) SPIRVM_THREE(T, or) SPIRVM_THREE(T, xor) SPIRVM_THREE(T, mul)

SPIRVM_THREE(int, logical_and)
SPIRVM_THREE(int, logical_or)
SPIRVM_THREE(int, logical_xor)
SPIRVM_INTEGER(int)
SPIRVM_INTEGER(uint)
SPIRVM_INTEGER(long)
SPIRVM_INTEGER(ulong)
SPIRVM_THREE(float, mul)
#ifdef cl_khr_fp64
SPIRVM_THREE(double, mul)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
SPIRVM_THREE(half, mul)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif

#undef SPIRVM_INTEGER
#undef SPIRVM_THREE
#undef SPIRVM_ONE
