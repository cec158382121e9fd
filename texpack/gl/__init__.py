"""The only package that touches moderngl. It is imported when the first context opens, not before."""
