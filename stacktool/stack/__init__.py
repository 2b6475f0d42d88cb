"""The author's workflows."""
