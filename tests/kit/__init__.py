"""What the tests share: sandboxes, a scripted model server, stand-in agents."""
