"""The only package that touches moderngl. moderngl itself loads when the first context opens."""
