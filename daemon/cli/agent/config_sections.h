/* The parts of a configuration file that no flag can express. */
#pragma once

#include "cli/agent/config_yaml.h"
#include "label/relabel.h"
#include "ship/destinations.h"

int config_read_destinations(const struct config_node *list, struct destinations *destinations,
                             struct error *err);
int config_read_rules(const struct config_node *list, struct relabel_rules *rules, struct error *err);
