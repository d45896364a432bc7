"""GenICam cameras through harvesters. Only `discovery` and `pixels` may be imported outside a child process.

harvesters changes the warnings filter and the SIGINT handler, holds the GIL while it waits, and a
vendor's producer can crash or hang.
"""
