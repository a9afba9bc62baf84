export const MORE_HOLDS = {};
