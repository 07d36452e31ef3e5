"""What the views need of other hosts: the protocol, calls that run there, and merged windows."""
