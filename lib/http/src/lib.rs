//! The HTTP client that programs share.
