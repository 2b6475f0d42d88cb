"""The ways to the trunk: a push, a merge by GitHub, or an external importer."""
