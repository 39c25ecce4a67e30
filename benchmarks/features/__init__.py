"""Each feature that no other benchmark times, by every way in, on a small and a large input."""
