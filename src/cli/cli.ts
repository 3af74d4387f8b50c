#!/usr/bin/env node
import { setLogLevel } from "../system/log.ts";
import { exitOnFailure } from "./failure.ts";

setLogLevel(process.env.LOG_LEVEL);
import("./program.ts").then(({ runProgram }) => runProgram()).catch(exitOnFailure);
