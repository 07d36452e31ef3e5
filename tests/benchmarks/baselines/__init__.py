"""The bare programs that routedeck is measured against."""
