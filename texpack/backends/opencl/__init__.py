"""Users' OpenCL kernels, through pyopencl."""
