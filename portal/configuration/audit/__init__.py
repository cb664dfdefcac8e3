"""The audit list's record of changes to the configuration, and reverting one."""
