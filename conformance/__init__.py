"""Long checks of Hyla against the programs and results that Stan publishes."""
