"""Taking a landed change back, bringing it in again, and carrying it to another branch."""
