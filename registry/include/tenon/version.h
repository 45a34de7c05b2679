/* The release that these headers belong to, for C and C++. */
#ifndef TENON_VERSION_H
#define TENON_VERSION_H

/* NOLINTBEGIN(modernize-macro-to-enum): they are for #if. */
#define TENON_VERSION_MAJOR 0
#define TENON_VERSION_MINOR 2
#define TENON_VERSION_PATCH 0
/* NOLINTEND(modernize-macro-to-enum) */

#endif
