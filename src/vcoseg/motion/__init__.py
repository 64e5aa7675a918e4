"""Optical flow, camera motion, trajectories and shot detection."""
