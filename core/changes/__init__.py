"""What a writing run changed: recorded, shown, applied and taken back."""
