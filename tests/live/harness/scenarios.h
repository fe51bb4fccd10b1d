/* Turns the scenarios of workloads into tests. */
#pragma once

#include "recording.h"

/* Starts one recording of all scenarios of a workload, each in a process of its own. */
struct recording *record_all_scenarios(const char *workload);

/*
 * Does main()'s work for a list of workloads that ends in NULL: a test called "workload.scenario"
 * for each scenario, which starts to record it and calls check(). Starting a recorder takes a guest
 * seconds, so unless tests are chosen by name it has one test, "workload.all", for each workload.
 */
int run_scenarios(int argc, char **argv, const char *const *workloads,
		  void (*check)(struct recording *recording));
