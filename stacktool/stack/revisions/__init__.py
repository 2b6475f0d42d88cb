"""Following revisions through their life: show, revisions and link."""
