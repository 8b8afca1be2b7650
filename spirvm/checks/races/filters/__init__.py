"""What makes the detector fast, or forgiving. `detector.Filter` lists them."""
