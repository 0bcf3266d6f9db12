import { type Logger, pino } from 'pino'
import { hideUrlPasswords, type Redactor } from './secrets.ts'

export type { Logger }

/**
 * One JSON object a line on standard error, which leaves standard output to words for people. Errors
 * that are `known` have been reported in another way, and show only at the level `debug`.
 */
export function createLogger(level: string, redactor: Redactor, known = (_error: unknown): boolean => false): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      hooks: {
        logMethod(args, method) {
          if (level === 'debug' || !known((args[0] as { err?: unknown } | undefined)?.err)) method.apply(this, args)
        },
      },
      formatters: { level: (label) => ({ level: label }) },
    },
    { write: (line) => void process.stderr.write(hideUrlPasswords(redactor.text(line))) },
  )
}
