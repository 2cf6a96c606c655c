/* What the tarball's launcher hands to the program. */
#pragma once

/* An entry of the auxiliary vector: the address of the real environment, which the loader does not see. */
#define AT_REAL_ENVIRONMENT 0x45565046UL
