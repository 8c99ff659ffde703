#pragma once

/* By default mpirun binds a rank to one core or socket, even one that mpirun itself may not use.
 * Unless the user asked for a binding, this takes the launcher's processors instead, for the ranks
 * of a host to share out. It then starts the program afresh, since OpenMP has counted them. */
void unbind_from_launcher(char **arguments);
