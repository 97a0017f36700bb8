#!/usr/bin/env node
// The entry point of the image, which holds the agent alone.
// The import is static: behind a dynamic one, the bundler would keep every EC2 operation.
import { run } from './agent.ts';
import { addAgentCommand, newProgram, runProgram } from './program.ts';

const program = newProgram();
addAgentCommand(program, () => Promise.resolve({ run }));
await runProgram(program);
