/* The serving process: its connections and their limits. */
#pragma once

#include "symbols/sandbox/sandbox.h"

/* Runs until it is killed. protocol.h says what its socket carries. */
sandbox_job http_serve;
