import type { Logger } from '../config/logger.ts'
import type { Config } from '../config/settings.ts'
import type { Db } from '../db/database.ts'

export interface AuthParts {
  db: Db
  config: Config
  logger: Logger
  /** Called after a commit that may have taken someone's access away, so that their open connections are checked again. */
  onRevoked(userId: string): void
}
