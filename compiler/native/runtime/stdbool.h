// <stdbool.h> for the C that BuildSharedLibrary compiles.
#pragma once

#define bool _Bool
#define true 1
#define false 0
