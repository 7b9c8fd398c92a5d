//! Runs another program within limits on time and output, and leaves nothing of it behind.
