import { TeamConfig } from "../../src/records/team-file/config.ts";
import { teamFileFrom } from "../../src/records/team-file/read.ts";
import { YamlSource } from "../../src/util/yaml-source.ts";

/** Reads a team file's text as a deployment with no channels of its own does. */
export const parseTeamFile = (text) => teamFileFrom(new YamlSource(text), TeamConfig).config;
