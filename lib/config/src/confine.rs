//! What the kernel can confine.
