import { join } from 'node:path'

/** Holds a folder for each session, named by its id, with its workspaces and cached checkpoints. */
export function sessionsFolder(home: string): string {
  return join(home, 'sessions')
}
