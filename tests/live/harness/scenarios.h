/* Turns the scenarios of workloads into tests. */
#pragma once

#include "recording.h"

typedef void scenario_check(const char *workload, const char *scenario);

/*
 * Does main()'s work: a test called "workload.scenario" for each scenario of the workloads, a list
 * that ends in NULL.
 */
int run_scenarios(int argc, char **argv, const char *const *workloads, scenario_check *check);
