"""Work-items side by side: the values that span them, and the groups they belong to."""
