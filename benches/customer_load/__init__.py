"""Times a load of TPC-DS customers into a synced native table, in Wharf and its peers."""
