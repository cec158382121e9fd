"""Users' compute shaders on Vulkan. It is loaded only in a worker process."""
