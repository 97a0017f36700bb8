#!/usr/bin/env node
// The entry point of the image, which holds the agent alone.
import { addAgent, newProgram, runProgram } from './program.ts';

const program = newProgram();
addAgent(program);
await runProgram(program);
