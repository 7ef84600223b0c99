"""Times loads into a synced native table, in Wharf and its peers."""
