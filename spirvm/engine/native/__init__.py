"""The compiled tier. Native code keeps every check, but only ever concludes "clean".

At its first doubt it stops, memory is rolled back, and the interpreter runs the launch.
"""
