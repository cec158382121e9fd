"""Users' WGSL compute shaders, on wgpu-py. It is loaded only in a worker process."""
