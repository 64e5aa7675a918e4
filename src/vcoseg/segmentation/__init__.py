"""Dense masks from the keyframe masks of selected tracks."""
