"""What moves: simulated traffic, or trajectories from a user's file, cut into passes.

A pass is one drive of its lead vehicle, body 0, through the recorded area. A route is one way through the site, and a
vehicle's state is its distance along its route and its speed. Until a pass is put together, places are in the plan's
axes: metres east and north of the base station. Read the files in this order:

    staging         the three sections of a scenario that may shape the traffic
    passes          `make_pass`: the steps of one pass, from the vehicles to the users
    recorded_area   where the lead vehicle must be for frames to be taken
    flow            simulated traffic: who starts where, and when the frames fall
    driving         the intelligent driver model (IDM), and who gives way
    route_tables    what that model looks up: bends, shared lanes and conflict zones
    sampled_lines   routes and pavements as points at even steps
    posed_bodies    bodies with a pose in each frame, and whether any two touch
    bystanders      parked cars and pedestrians
    flights         drones along their waypoints
    users           which bodies carry an antenna
    draws           the random choices that those files share
    replay          passes cut from a file that `trajectories` has read, in place of flow and bystanders
"""

from beamtwin.scenes.traffic.passes import PassSize, make_pass, num_passes, pass_size

__all__ = ["PassSize", "make_pass", "num_passes", "pass_size"]
