"""Every size limit, each with its reason. Input past one is refused before the work starts."""

# The largest public robot descriptions are a few megabytes.
MAX_MODEL_FILE_BYTES = 128 * 2**20

# A humanoid with hands has about 150 links. At this many, compiling forward dynamics takes minutes.
MAX_LINKS = 10_000

# Of a length, a mass, an inertia or a ratio in a model, in SI units. The Earth has 6e24 kg. A product of ten such
# numbers is still finite, and each fits in a float32.
MAX_MODEL_NUMBER = 1e30

# A parsed element takes about 400 bytes. This allows 200 elements for each link of the largest robot.
MAX_XML_ELEMENTS = 2_000_000

# Of elements that MJCF's <replicate> and <attach> copy or search, which a few lines can multiply. About ten seconds.
MAX_MJCF_COPIES = 200_000

# Of an element in an MJCF default class, which each member of the class copies. A geom can have about 30.
MAX_MJCF_ATTRIBUTES = 100

# Pairs that are worked out one by one to keep MJCF's rules for contact. They grow with the square of its shapes.
MAX_MJCF_PAIRS = 200_000

# That one sensor lists. Each takes a pass over the contacts at every reading.
MAX_SENSED_CONTACTS = 1_000

# Of one lidar or height scan. The densest lidars have 128 rings of 2,048.
MAX_SENSOR_RAYS = 2**18

# Of one call, in all its worlds. What each ray hits takes up to 72 bytes.
MAX_CAST_RAYS = 100_000_000

# Of files that include files, and of models in models. Each level takes a few frames of Python's stack.
MAX_NESTING = 32

# Pairs of an SDF model's links that are kept apart one by one, where only some of its links collide with the others.
MAX_SDF_PAIRS = 200_000

# Elements that a xacro program may make, counting those that it then throws away. A quadruped makes about 1,200,
# and this many take a few seconds.
MAX_XACRO_ELEMENTS = 200_000

# Characters in any one value that xacro works out. A list of a hand's joints has about a thousand.
MAX_XACRO_VALUE = 1_000_000

# Of all a xacro file's expressions, where each value costs ten and each item in it one. An arm that reads its
# numbers from YAML takes 900,000, and this many take a few seconds.
MAX_XACRO_STEPS = 20_000_000

# Of a whole number in an expression. The largest float has 1,024.
MAX_XACRO_BITS = 4096

# What an expression may give a function whose work outgrows that: the n of a factorial, or the characters to join.
MAX_XACRO_OPERAND = 10_000

# A fine scan or CAD export has a few million. At this many, checking a mesh takes about 4 GB.
MAX_MESH_TRIANGLES = 25_000_000

# A depth camera gives up to a million. Each is drawn as eight triangles.
MAX_CLOUD_POINTS = 3_000_000

# A mesh of many separate parts is an assembly, whose parts are tested against each other for overlap.
MAX_MESH_SHELLS = 100_000

# Cavities inside cavities. Uniting them takes time with the square of their depth; a nest of dolls has about 8.
MAX_SHELL_DEPTH = 16

# An hour of a humanoid's positions, velocities and accelerations at 250 Hz is about 1 GB of text.
MAX_TABLE_FILE_BYTES = 2 * 2**30

# Of a ROS bag's JointState messages: its joints, times its messages. An hour of a humanoid at 1 kHz has 100 million.
MAX_BAG_READINGS = 200_000_000

# In metres: the smallest shape, and the farthest from its origin or the world's. Products of six lengths stay normal
# numbers, and a point at the far end is still known to a tenth of a micrometre.
COLLISION_LENGTHS = 1e-9, 1e9

# Of contacts in one world, and of pairs of shapes that are near each other. A pile has about ten for each body.
MAX_CONTACTS = 10_000_000

# For algorithms that grow faster than the number of links, such as the mass matrix. Operations are estimated from
# the tree before any is traced. This many compile in about two minutes; a humanoid needs under 100,000.
MAX_ESTIMATED_OPERATIONS = 2_000_000

# The backstop for any trace. A node takes about 250 bytes; forward dynamics of the largest robot fits.
MAX_GRAPH_NODES = 16_000_000

# Of a function that `torsor.compile` traces, counting what it then has no use for. It is reached in a few seconds, and
# would compile in about two minutes. A humanoid's whole-body controller has under 100,000.
MAX_KERNEL_OPERATIONS = 2_000_000

# In seconds. A step's square and its inverse both stay far from rounding; a longer one was given in milliseconds.
STEP_SECONDS = 1e-9, 10.0

# Learning runs tens of thousands of worlds. The second is the memory of them all, with their shapes at rest.
MAX_WORLDS, MAX_STATE_BYTES = 1_000_000, 2**35

# A delay or a latency keeps a copy of the commands or the readings for each of its steps. Real ones are under 100.
MAX_DELAY_STEPS = 100_000

# Of the factors of one island under solver="newton", at 150 bytes each. A heap of 1,000 boxes has about 400,000.
MAX_FACTOR_BLOCKS = 2**24

# A hand's patches have a few dozen points. At this many, one of a grasp's programs takes about a second.
MAX_GRASP_CONTACTS = 10_000

# Of all the hulls that are built for a grasp's quality: a few seconds. Twenty scattered contacts need fewer.
MAX_GRASP_FACETS = 500_000

# Of inverse kinematics for one target. Their starts are drawn at once, and a few hundred are nearly always enough.
MAX_RESTARTS = 100_000

# The random points of one search for a path. This many take minutes, and a gigabyte or two for an arm's trees.
MAX_PATH_BUDGET = 10_000_000

# Of one search. Each is checked in Python, and a pose has hundreds of restarts of inverse kinematics.
MAX_PATH_GOALS = 10_000

# In radians or metres, from a path's start to its goal. The proof that it is clear takes time in proportion.
MAX_PATH_TRAVEL = 10_000

# A simulation's record is held in memory, at 8 bytes a number.
MAX_RECORDED_NUMBERS = 500_000_000

# Of a recording that keeps its contacts, at 80 bytes each. The rows after that have none, with a warning.
MAX_RECORDED_CONTACTS = 10_000_000

# The tape of the steps that are linearised at once, at 40 bytes a term. A quadruped's step takes about 10,000.
MAX_TAPE_TERMS = 2**26

# Each case is a few hundred bytes in memory and, in a sweep's folder, a file. Finer work belongs in a batch of worlds.
MAX_SWEEP_CASES = 1_000_000

# Of a path that is timed. A toolpath of a few minutes has thousands, and this many take about a gigabyte for an arm.
MAX_WAYPOINTS = 100_000

# An optimiser holds each step's derivatives, or each sample's commands, at 8 bytes a number. For an arm that is over
# 200,000 steps, and for a humanoid 10,000.
MAX_HORIZON_NUMBERS = 250_000_000

# What UDP carries over IPv4. A plant's state and a command are each one datagram, which allows about 1,600 joints.
MAX_DATAGRAM_BYTES = 65_507

# Of one object in a mesh's file, as it is drawn. Each colour is a mesh of its own, so those of a texture are merged.
MAX_MESH_COLORS = 32

# A replay's frames, and the poses of moving shapes in all of them. A longer recording is thinned evenly, not refused.
# The first is a minute at 50 frames a second, and the second about 10 MB of a page.
MAX_REPLAY_FRAMES, MAX_REPLAY_POSES = 3_000, 300_000

# Of one identification, whose time grows with their cube. A humanoid with hands has about 900.
MAX_FITTED_PARAMETERS = 2_000

# Of an excitation's Fourier series. Five are usual, and the search has two numbers for each at each joint.
MAX_HARMONICS = 50

# In the viewer's panel, the worst first. `torsor check` lists them all.
MAX_LISTED_FINDINGS = 200

# In pixels. A picture is drawn with four samples to each, and takes about 100 bytes for a pixel.
MAX_PICTURE_SIDE = 4096

# Of a camera's width or height, and of all that one `sim.render` takes, at up to 19 bytes for a world's pixel.
MAX_CAMERA_SIDE, MAX_IMAGE_BYTES = 2**15, 2**32

# An animation is held in memory, and a longer recording plays faster to fit. The first is 20 s at 25 frames a second.
MAX_ANIMATION_FRAMES, MAX_ANIMATION_PIXELS = 500, 200_000_000

# Of limbs and bodies in one plot, whose title then says how many were left out. A humanoid with hands has 16.
MAX_PLOT_ROWS = 20

# Of the robots and bodies whose contact forces a command records for a plot. Each compiles a kernel for its sensors.
MAX_SENSED_THINGS = 32

# Beyond this the kernels that were used longest ago are deleted. A humanoid's kernel is about 100 kB.
MAX_CACHE_BYTES = 2**30

# More threads than any one machine has processors.
MAX_THREADS = 4096
