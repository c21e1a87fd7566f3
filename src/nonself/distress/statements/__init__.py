"""From files of statements to items and the figures that follow from them."""
