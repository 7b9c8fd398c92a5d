//! The syntax of the rules that give and refuse leave.
