"""What browsers require of WGSL and wgpu does not: its grammar, its types and uniform control flow."""
