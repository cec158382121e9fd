// Desktop GLSL as GLSL ES: all that the shader does not call mediump stays highp.
#ifdef GL_ES
precision highp float; precision highp int;
precision highp sampler2D; precision highp sampler2DArray; precision highp sampler3D;
precision highp isampler2D; precision highp isampler2DArray; precision highp isampler3D;
precision highp usampler2D; precision highp usampler2DArray; precision highp usampler3D;
#if __VERSION__ >= 310
precision highp image2D; precision highp image2DArray; precision highp image3D;
#endif
#endif
