// The types that ggml's generator gives a shader, here taken from its tensors. The user's own defines win.

#define $kind_of_a 1
#if !$has_blocks && !defined(A_TYPE) && !defined(LOAD_VEC_A)
#define A_TYPE $a
#endif
#ifndef S_TYPE
#define S_TYPE $a
#endif
#ifndef B_TYPE
#define B_TYPE $b
#define B_TYPEV2 ${b_vector}2
#define B_TYPEV4 ${b_vector}4
#endif
#ifndef D_TYPE
#define D_TYPE $d
#endif
#ifndef ROPE_D_TYPE
#define ROPE_D_TYPE D_TYPE
#endif
#ifndef FLOAT_TYPE
#define FLOAT_TYPE float
#define FLOAT_TYPEV2 vec2
#endif
#ifndef TEMP_TYPE
#define TEMP_TYPE FLOAT_TYPE
#endif
