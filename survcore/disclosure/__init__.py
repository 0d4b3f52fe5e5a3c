"""Copies of the tables that may leave a secure environment. With `disclosure`, all that is shared comes from them."""
