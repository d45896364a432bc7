"""From pixels to microns: targets, the lens fit, hand-eye, and the file that holds them."""
