export const MORE_EXEC = [];
