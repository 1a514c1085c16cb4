"""Plans trials, schedules them on workers and stores the results. It knows no method."""
