"""May this change land? Read-only rules that return blockers."""
