"""A digital twin of one base station (BS), fitted to a few measured frames, and the predictors trained on it.

A *shot* is a frame whose powers or label are read. The boxes and GPS positions of the other training frames need no
labelling, and are read freely. The model is line of sight: a sensor says where the user equipment (UE) is, a few
geometric parameters turn that into an angle from the array, and the beams' responses turn the angle into powers.

    box or GPS fix --(geometry)--> angle from the array --(responses)--> power of each beam

Start at a command, `calibration` or `transfer`, and then read `fitting`. In the order in which the work is done:

What may be read
    stations           the one BS that a twin is of
    evidence           its training frames, with powers and labels for the shots alone
    knowledge          what is known beforehand: a codebook, or a `Testbed`
    prior_site         the other sites, from which `testbed_fit` learns that testbed
The model
    angles             the grid of angles, and Student's t
    geometry           from a sensor's reading to the angle
    responses          from the angle to powers, and back to a likelihood over the angle
The fit
    fitting            the steps in order, and the fitted `Twin`
    box_fit            the camera's sightings, by the six modules that follow
    bundle_adjustment  the camera's pose and its tie to the GPS, solved by `nested_least_squares`
    camera_fit         its unknowns
    camera_rows        its measurements
    box_tracks         the cars' places, from boxes that may be partly hidden
    car_outline        the box that a car fills
    horizon            the tilt, from the heights of all the traffic
    tracks             headings, speeds and lanes
    accounts           the order of the beams, and the array's place, which `array_search` proposes
    geometry_fit       the geometry, from the shots' likelihoods
    response_fit       the responses, from the shots' powers, in the basis of `response_terms`
    gps_fit            GPS bias, lag and north
What `calibrate` writes
    twin_scenario      the twin as an ordinary scenario, whose receiver gain `power_level` sets
    estimates          the fitted values, their standard deviations, and warnings
    other_traffic      the other vehicles that the camera saw
    backdrop           the empty street, from real frames
    twin_files         the scenario file, and the tables beside it
    calibration_plots  the picture of the fit, whose errors are `held_out`
    view_plots         real and simulated frames side by side
What `transfer` does with it
    training_frames    frames simulated in the twin, whose chances `label_swaps` corrects where no power was read
    trust              how far the shots trust the twin
    pictures           their masks and images
    learners           the model, and its rivals trained on the shots alone
    teaching           the steps from a draw of the shots to the twin's predictor
    given_twin         a scenario that is used as it is
    ablation           the parts that can be left out
    transfer_trials    one draw of the shots in one fold
    transfer_rows      the scores, which `transfer_plots` draws
"""
